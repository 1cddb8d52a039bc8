"""The encoding of a file that a person saved."""

# A table or a study has too few letters to tell one Windows code page from another.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def encoding_of(content: bytes) -> str:
    import chardet

    reach = 2**16 if content.isascii() else len(content)  # the first accent may be far down
    detected = chardet.detect(content, max_bytes=reach, include_encodings=_ENCODINGS)
    return detected["encoding"] or "utf-8"
