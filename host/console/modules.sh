# The console's libraries and its bundler, which runs on any Node that Debian has.
command -v npm || mk/install-packages npm
cp host/console/package.json host/console/package-lock.json "$OUT"
cd "$OUT"
npm ci --ignore-scripts --prefer-offline --no-audit --no-fund
