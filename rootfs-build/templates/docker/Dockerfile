# A template in which Docker's daemon is running. Building it reaches deb.debian.org.
FROM base
USER root

RUN apt-get update && apt-get install -y --no-install-recommends docker.io docker-cli && \
    rm -rf /var/lib/apt/lists/* && \
    usermod --append --groups docker user

USER user
# Left to start containerd itself, dockerd would wait only 15 s for it, too little on a busy host.
CMD sudo sh -c 'containerd --log-level=warn & \
    until [ -S /run/containerd/containerd.sock ]; do kill -0 $! && sleep 1 || exit; done; \
    exec dockerd --log-level=warn --containerd=/run/containerd/containerd.sock'
HEALTHCHECK CMD docker info
