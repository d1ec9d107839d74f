# A template in which Docker's daemon is running. Building it reaches deb.debian.org.
FROM base
USER root

RUN apt-get update && apt-get install -y --no-install-recommends docker.io docker-cli && \
    rm -rf /var/lib/apt/lists/* && \
    usermod --append --groups docker user

USER user
CMD sudo dockerd --log-level=warn
HEALTHCHECK CMD docker info
