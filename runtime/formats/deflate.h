#ifndef FORMATS_DEFLATE_H
#define FORMATS_DEFLATE_H

/* No deflate stream grows more: two bits can stand for 258 bytes. A header that promises more is
 * refused before any memory is set aside. */
enum { MOST_INFLATION = 1032 };

#endif
