"""A version's report, its model card and the drift page, with plots drawn as SVG."""
