# Python's SDK, test runner and linters.
/usr/bin/python3 -m venv "$OUT"
"$OUT/bin/pip" install --requirement qa/requirements.txt
