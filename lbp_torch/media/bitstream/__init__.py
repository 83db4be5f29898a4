"""What a packet's first bytes say about its picture, without decoding it."""
