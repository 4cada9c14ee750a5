"""Each text format in FILE_FORMATS is detected from its content, or else from its suffix."""

import pytest

from polyergm.io.file_formats import FILE_FORMATS, detect_text_format

TEXTS = {
    "json": '{"degree": [1, 1]}',
    "matrix_market": "%%MatrixMarket matrix coordinate pattern general\n",
    "pajek": "*Vertices 2\n",
    "graphml": "<graphml></graphml>",
    "gexf": "<gexf></gexf>",
    "gml": "graph [ ]",
    "ucinet": "dl n=2\n",
    "delimited": "a,b\n",
}


@pytest.mark.parametrize(
    "name", [name for name in FILE_FORMATS if not FILE_FORMATS[name].is_binary]
)
def test_content_takes_precedence_over_the_suffix(name):
    assert detect_text_format(TEXTS[name], "input.txt") == name
    expected = "gml" if name == "delimited" else name
    assert detect_text_format(TEXTS[name], "input.gml.gz") == expected


def test_a_suffix_is_ignored_on_request():
    assert detect_text_format("a,b\n", "input.gml", use_suffix=False) == "delimited"
