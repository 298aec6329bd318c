"""The playground: one static page that runs minigrad in a browser.

`session` runs there, under Pyodide. `web` is the page around it, `documents` is what it offers, and `build` joins them.
"""
