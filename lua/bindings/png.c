/* PNG files for ml.image. */
#include "bindings/parts.h"

#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

/* Ours to free, since stb forgets it when its last allocation fails. */
static _Thread_local unsigned char *packed;

/* stb's own compressor is weaker, and aborts when memory runs out. */
static unsigned char *compress_rows(unsigned char *rows, int size, int *packed_size, int level) {
  uLongf room = compressBound(size);
  packed = malloc(room);
  if (!packed || compress2(packed, &room, rows, size, level) != Z_OK)
    return NULL;
  *packed_size = (int)room;
  return packed;
}

#define STBIW_MALLOC malloc
#define STBIW_REALLOC realloc
#define STBIW_FREE(block) free((void *)(block) == packed ? NULL : (block))
#define STBIW_ZLIB_COMPRESS compress_rows
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#include <stb/stb_image_write.h>

/* encode_png(pixels, width, height, channels) */
static int encode_png(lua_State *L) {
  size_t size;
  const unsigned char *pixels = (const unsigned char *)luaL_checklstring(L, 1, &size);
  double width = (double)check_integer(L, 2, "png"), height = (double)check_integer(L, 3, "png");
  lua_Integer channels = check_integer(L, 4, "png");
  if (width < 1 || height < 1 || channels < 1 || channels > 4 || size > INT_MAX / 4 ||
      width * height * (double)channels != (double)size)
    raise_error(L, "png: cannot write %.0f x %.0f pixels", width, height);
  object *owner = new_object(L, TYPE_TEXT);
  int length = 0;
  owner->handle = stbi_write_png_to_mem(pixels, 0, (int)width, (int)height, (int)channels, &length);
  free(packed);
  packed = NULL;
  if (!owner->handle)
    raise_error(L, "out of memory");
  lua_pushlstring(L, owner->text, length);
  close_object(L, owner);
  return 1;
}

void open_png(lua_State *L) {
  add_functions(L, CORE, (const luaL_Reg[]){{"encode_png", encode_png}, {0}});
}
