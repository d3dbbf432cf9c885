"""From words at positions on a page, as a PDF or OCR gives them, to headings, paragraphs and tables.

Distances are compared with the size of the type, so that no rule depends on a page's scale.
"""
