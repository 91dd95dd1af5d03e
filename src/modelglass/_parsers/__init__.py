"""Syntax that formats share. A parser gives no meaning to what it reads."""
