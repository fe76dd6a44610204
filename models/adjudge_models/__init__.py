"""Tables in, decisions out: the models behind Adjudge, usable without a server."""
