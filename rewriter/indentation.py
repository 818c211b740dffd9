"""Mixed tabs and spaces that Python takes and libcst does not: it wants a block's indent to begin with its parent's."""

from __future__ import annotations

import io
import tokenize

_NO_STATEMENT = (tokenize.ENCODING, tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER)


def nested(data: bytes) -> bytes:
    """The same program. Every indent keeps its length in characters, so no column moves."""
    lines, indents, starts_a_line = io.BytesIO(data).readlines(), [b""], True
    try:
        for token in tokenize.tokenize(io.BytesIO(data).readline):
            if token.type == tokenize.INDENT:
                own = token.string.encode()
                indents.append(own if own.startswith(indents[-1]) else indents[-1].ljust(len(own)))
            elif token.type == tokenize.DEDENT:
                indents.pop()
            elif token.type not in _NO_STATEMENT:
                row, column = token.start
                if starts_a_line and column == len(indents[-1]):
                    lines[row - 1] = indents[-1] + lines[row - 1][column:]
                starts_a_line = token.type == tokenize.NEWLINE
    except tokenize.TokenError:
        return data
    return b"".join(lines)
