"""From hits to answers: loci, their independent signals, and the variants that may cause each."""
