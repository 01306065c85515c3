"""From a track to the paper's images: silhouettes, LGEI, ADM and AXOR."""
