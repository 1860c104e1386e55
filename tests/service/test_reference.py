from tests.support.reference import current_pages


def test_the_generated_docs_are_current():
    for path, text in current_pages().items():
        assert "<!-- End -->" in text
        assert path.read_text("utf-8") == text, "Run python -m tests.support.reference"
