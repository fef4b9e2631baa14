"""Telling the format of media."""

import re

EXPECTED = {
    "image": "a PNG, JPEG, GIF or WebP image",
    "audio": "a WAV, MP3, OGG, FLAC, AIFF or AAC recording",
    "video": "an MP4, MOV, WebM, MKV, FLV, MPEG, WMV or 3GP video",
    "document": "a PDF or UTF-8 text; convert it to one, or name its encoding",
    "media": "an image, a recording, a video, a PDF or UTF-8 text",
}

_SIGNATURES = {
    rb"\x89PNG\r\n\x1a\n": ("image", "image/png"),
    rb"\xff\xd8\xff": ("image", "image/jpeg"),
    rb"GIF8[79]a": ("image", "image/gif"),
    rb"(?s)RIFF....WEBP": ("image", "image/webp"),
    rb"%PDF-": ("document", "application/pdf"),
}

_EXTENSIONS = {
    "wav": "audio/wav",
    "mp3": "audio/mpeg",
    "ogg": "audio/ogg",
    "flac": "audio/flac",
    "aif": "audio/aiff",
    "aiff": "audio/aiff",
    "aac": "audio/aac",
    "mp4": "video/mp4",
    "mov": "video/quicktime",
    "webm": "video/webm",
    "mkv": "video/x-matroska",
    "flv": "video/x-flv",
    "mpg": "video/mpeg",
    "mpeg": "video/mpeg",
    "wmv": "video/x-ms-wmv",
    "3gp": "video/3gpp",
    "md": "text/markdown",
    "markdown": "text/markdown",
    "csv": "text/csv",
    "htm": "text/html",
    "html": "text/html",
    "json": "application/json",
    "xml": "text/xml",
    "yml": "text/yaml",
    "yaml": "text/yaml",
    "toml": "text/toml",
}


def identify(data: bytes, stated: str, file: str, encoding: str | None) -> tuple[str, str, bytes]:
    """Return a kind, which is empty if there is none, a media type, and the data to keep.

    Images and PDFs are known by their content. Of the rest, a stated type or an extension tells.
    """
    for signature, (kind, media_type) in _SIGNATURES.items():
        if re.match(signature, data):
            return kind, media_type, data

    stated = stated.partition(";")[0].strip().lower()
    if not re.fullmatch(r"(text|audio|video)/[a-z0-9.+-]{1,60}", stated):
        # A type such as application/xml ends as its files' names do.
        hints = stated.rpartition("/")[2], file.rpartition(".")[2].lower()
        stated = next((_EXTENSIONS[hint] for hint in hints if hint in _EXTENSIONS), "text/plain")
    if (kind := stated.partition("/")[0]) in ("audio", "video"):
        return kind, stated, data
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        return "", "", data
    return "" if "\0" in text else "document", stated, text.removeprefix("\ufeff").encode()
