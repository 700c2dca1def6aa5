"""Engine's and Client's methods without `await`: a facade over them, on a loop in a thread."""
