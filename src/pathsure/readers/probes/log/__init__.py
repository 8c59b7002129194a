"""The text that ping, fping and irtt print.

`lines` says what a shape of line means, `scan` reads a block of lines into arrays, `clock` turns their stamps into
seconds, `tracker` groups them into runs, `sequence` puts them in order, `fates` gives each probe its fate,
`timeline` gives it its send time, and `parser` joins these steps.
"""
