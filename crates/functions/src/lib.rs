//! What each SQL function and cast means: signature, nullability and Arrow kernel.
