"""Code that tells a kernel which is not ours what wire.EXTENSION tells one that is."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

Changes = Mapping[str, str | None]


class Snippets(NamedTuple):
    set_variables: Callable[[Changes], str]
    reseed: str


def python_variables(changes: Changes) -> str:
    return "\n".join(
        f"__import__('os').environ.pop({name!a}, None)"
        if value is None
        else f"__import__('os').environ[{name!a}] = {value!a}"
        for name, value in changes.items()
    )


def r_text(text: str) -> str:
    return '"' + "".join(f"\\x{byte:02x}" for byte in text.encode(errors="surrogateescape")) + '"'


def r_variables(changes: Changes) -> str:
    return "\n".join(
        f"base::Sys.unsetenv({r_text(name)})"
        if value is None
        else f"do.call(base::Sys.setenv, `names<-`(list({r_text(value)}), {r_text(name)}))"
        for name, value in changes.items()
    )


BY_LANGUAGE = {
    "python": Snippets(
        python_variables,
        "[module.seed() for module in map(__import__('sys').modules.get, "
        "('random', 'numpy.random')) if module]",
    ),
    "r": Snippets(
        r_variables,
        'local({f <- file("/dev/urandom", "rb", raw = TRUE); '
        'set.seed(readBin(f, "integer") %/% 2L); close(f)})',
    ),
}
