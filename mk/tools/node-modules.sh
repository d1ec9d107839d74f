# The JS SDKs, E2B's CLI, the coding agents, and the linters of JavaScript and TypeScript.
PATH=$(realpath build/cache/node)/bin:$PATH
cp qa/package.json qa/package-lock.json "$OUT"
cd "$OUT"

# OpenCode's optional packages are its builds, of 200 MB each. package.json names the one that runs
# on every x86-64, and undici8, the E2B SDK's only optional package.
npm ci --omit=optional --ignore-scripts --prefer-offline --no-audit --no-fund
ln -f node_modules/opencode-linux-x64-baseline/bin/opencode node_modules/opencode-ai/bin/opencode.exe
