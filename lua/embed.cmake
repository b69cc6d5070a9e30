# Writes OUTPUT, a C file that holds the Lua modules and the model zoo under ROOT.
cmake_minimum_required(VERSION 3.18)
file(GLOB_RECURSE modules ${ROOT}/lua/moonlet/*.lua)
file(GLOB models ${ROOT}/models/*.lua ${ROOT}/models/lm/*.lua)
set(count 0)
foreach(path IN LISTS modules models)
  file(RELATIVE_PATH name ${ROOT} ${path})
  string(REGEX REPLACE "^lua/moonlet/|\\.lua$" "" name ${name})
  string(REPLACE "/" "." name ${name})
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "^2321" "2d2d" hex "${hex}") # "#!" starts a comment only in a file
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  math(EXPR count "${count} + 1")
  string(APPEND arrays "static const unsigned char source${count}[] = {${bytes}0x0a};\n")
  string(APPEND rows "  {\"moonlet.${name}\", source${count}, sizeof source${count}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"bindings/module.h\"\n${arrays}"
     "const embedded_module embedded_modules[] = {\n${rows}  {0}};\n")
