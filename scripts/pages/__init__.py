"""Writers of the pages in docs/reference. Each yields the paragraphs of one page."""
