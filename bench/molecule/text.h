/* Loads a text file, however it was saved. */
#ifndef MOLECULE_TEXT_H
#define MOLECULE_TEXT_H

/* Returns the contents of `path` ("-" is standard input) as a string to free, or NULL after an
 * error. It is unzipped ASCII, with "?" for other characters, and its lines end in "\n". One byte
 * after the terminator is spare. */
char *text_load(const char *path);

#endif
