//! What a client may ask of a server without harming it.
