# The JS SDKs and E2B's CLI.
PATH=$(realpath build/cache/node)/bin:$PATH
cp qa/package.json qa/package-lock.json "$OUT"
cd "$OUT"
npm ci --ignore-scripts --no-audit --no-fund
