# The template of `redoubt run opencode`. Building it reaches deb.debian.org and registry.npmjs.org.
FROM base
ARG VERSION=1.19.5
ARG NPM_REGISTRY=https://registry.npmjs.org/
USER root

# OpenCode would download this from GitHub.
RUN apt-get update && apt-get install -y --no-install-recommends ripgrep && \
    rm -rf /var/lib/apt/lists/*

# The baseline build runs on every x86-64.
RUN npm install --prefix /opt/opencode --registry "$NPM_REGISTRY" --ignore-scripts \
        --no-audit --no-fund "opencode-linux-x64-baseline@$VERSION" && \
    ln -s /opt/opencode/node_modules/opencode-linux-x64-baseline/bin/opencode /usr/local/bin && \
    rm -rf /root/.npm && \
    opencode --version

USER user
