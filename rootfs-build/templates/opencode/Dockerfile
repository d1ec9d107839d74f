# The template of `redoubt run opencode`. Building it reaches deb.debian.org and registry.npmjs.org.
FROM base
USER root

# The agent would download these from GitHub. Both recipes begin so, and share the layer.
RUN apt-get -o Acquire::Languages=none update && \
    apt-get install -y --no-install-recommends fd-find ripgrep && \
    rm -rf /var/lib/apt/lists/*

ARG NPM_REGISTRY=https://registry.npmjs.org

# The baseline build runs on every x86-64.
ARG PACKAGE=opencode-linux-x64-baseline
RUN curl -fsS -o /tmp/package.tgz "$NPM_REGISTRY/$PACKAGE/-/$PACKAGE-1.19.5.tgz" && \
    echo "2249989386aab6b4055d0e8b79fa09874e715c3b15805728543211514b872d88  /tmp/package.tgz" | \
        sha256sum --check --quiet && \
    tar -xzf /tmp/package.tgz -C /usr/local --strip-components=1 --no-same-owner package/bin/opencode && \
    rm /tmp/package.tgz

USER user
