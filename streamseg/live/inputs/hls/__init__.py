"""An HLS client (RFC 8216). FFmpeg's would not verify the segments' certificates, give their dates or show an outage.

`playlists` parses, `server` fetches, `follower` decides what to ask for and when, and `delivery` feeds the decoder.
"""
