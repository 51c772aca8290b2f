"""These are slow, plain versions of the tokenizer."""

import itertools
import unicodedata

from tallybayes.encoding.text.tokenizer import UNSPACED_SCRIPTS


def plain_tokens(text, longest=1):
    units, kind = [], None  # each unit with what stands before it
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    for char in folded.replace("ı", "i").replace("i\u0307", "i"):
        group, name = unicodedata.category(char), unicodedata.name(char, "")
        is_vowel_mark = (
            group == "Mn"
            and name.startswith(("ARABIC", "HEBREW", "SYRIAC"))
            and not 0x800 < ord(char) < 0x8D3
            and ord(char) < 0x900
        )
        if group == "Cf" or is_vowel_mark or char in "\u0640\u034f" or name.startswith("VARIATION SELECTOR"):
            continue
        if char.isalnum() or char == "_":
            new = "unspaced" if UNSPACED_SCRIPTS.match(char) and group != "Nd" else "word"
        else:
            new = "symbol" if group in ("So", "Sc") and char != "\ufffd" else None
        if (group[0] == "M" and kind) or new == kind == "word":
            units[-1] += char
            continue
        if new:
            units.append(char if new == kind == "unspaced" else " " + char)
        kind = new
    return [
        "".join(units[start:stop]).lstrip(" ")
        for start in range(len(units))
        for stop in range(start + 1, len(units) + 1)
        if stop - start <= longest or (stop - start == 2 and units[start + 1][0] != " ")
    ]


def plain_pieces(text, shortest, longest):
    pieces = []
    for word in max(plain_tokens(text, 1000), key=len, default="").split():
        padded = f"<{word}>"
        for start, size in itertools.product(range(len(padded)), range(shortest, longest + 1)):
            piece = padded[start : start + size]
            if len(piece) == size and piece not in ("<", ">", padded):
                pieces.append(f"-{piece}-".replace("-<", "").replace(">-", ""))
    return pieces
