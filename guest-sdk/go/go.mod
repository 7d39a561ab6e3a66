module flatrun

go 1.26.0
