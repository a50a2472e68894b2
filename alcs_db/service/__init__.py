"""The store over HTTP, and the page that browses it."""
