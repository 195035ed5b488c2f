"""Mean shift on images: the climb, regions, hierarchies and measures.

`pipeline` takes one image through these steps, and `tiles` shares out the first four:

    climb      pixels -> modes
    slivers    modes -> modes with sharp edges
    pieces     modes -> a `graph` of pieces
    blocks     pieces -> the regions of one block
    regions    all blocks -> the regions of the image
    ward       regions -> a `hierarchy` by color; `objects` has the other one
    measures   labels -> a table
"""
