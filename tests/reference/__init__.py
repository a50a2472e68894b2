"""Slow, plain versions of what the product does fast. The tests hold the product to them."""
