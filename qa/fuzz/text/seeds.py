"""Forms, and a line or two of each kind of text."""

from fuzz.script import Seeds, bulk, step

TYPE = step("C", 'multipart/form-data; charset=x; boundary="b"')
PART = 'Content-Disposition: form-data; name=file; filename="a%22\\"b%0A"\r\n'
DIGEST = "0123456789abcdef" * 4
PARTS = "".join(f"{name} = 9 {DIGEST}\n" for name in ("root", "boot", "loader", "base"))
RELEASE = f"""# Redoubt release
format = 1\r
Version = "0.1.0" # a comment
{PARTS}interpreter = 0 {DIGEST}
measurement = {DIGEST}
"""

SEEDS: Seeds = {
    "multipart": {
        "whole": [TYPE, step("b", f"--b\r\n{PART}\r\ndata\r\n--b--\r\n")],
        "in-pieces": [
            *(TYPE, step("b", "preamble\r\n--"), step("b", f"b \r\n{PART}")),
            step("b", "Content-Transfer-Encoding: binary\r\n\r\none\r\n--bb\r"),
            step("b", "\n--b\r\n\r\ntwo\r\n--b--"),
        ],
        "long-headers": [TYPE, step("b", "--b\r\n"), step("n", bulk(16))],
    },
    "text": {
        "url": [step("u", "/a/b%2F/c/d?e=f+g&h=%41&i")],
        "base64": [step("b", "YWJj+/-_ZA==")],
        "time": [step("t", "2024-02-29T23:59:59.123456+05:30"), step("t", "1970-01-01T00:00:00Z")],
        "utf8": [step("8", "aé€😀", b"\xed\xa0\x80\xff")],
        "json": [step("j", '{"a": [1, -2.5e3, null, true, {"b": "\\u00e9\\"["}]}')],
        "range": [step("r", "bytes=1-5000"), step("r", "bytes=-7"), step("r", "bytes=4096-")],
        "reference": [step("i", "ubuntu"), step("i", f"A.test:5000/b/c_d:1.0@sha256:{DIGEST}")],
        "short-registry": [step("i", "Mirror/a/b")],
        "release": [step("m", RELEASE)],
    },
}
