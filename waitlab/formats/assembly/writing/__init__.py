"""Assembly out: the text that was read, with other waits, and all that counts instructions kept true."""
