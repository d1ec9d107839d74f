# The oldest Python SDK. On PYTHONPATH it hides the newest, and shares the rest of its packages.
build/cache/venv/bin/python -m pip install --no-deps --target "$OUT" \
	--requirement qa/requirements-oldest.txt
