# Writes OUTPUT, a C file that holds the Lua modules, the model zoo and the manual under ROOT.
cmake_minimum_required(VERSION 3.18)

macro(embed name hex)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  math(EXPR count "${count} + 1")
  string(APPEND arrays "static const unsigned char source${count}[] = {${bytes}0x0a};\n")
  string(APPEND rows "  {\"moonlet.${name}\", source${count}, sizeof source${count}},\n")
endmacro()

file(GLOB_RECURSE modules ${ROOT}/lua/moonlet/*.lua)
file(GLOB models ${ROOT}/models/*.lua ${ROOT}/models/lm/*.lua)
set(count 0)
foreach(path IN LISTS modules models)
  file(RELATIVE_PATH name ${ROOT} ${path})
  string(REGEX REPLACE "^lua/moonlet/|\\.lua$" "" name ${name})
  string(REPLACE "/" "." name ${name})
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "^2321" "2d2d" hex "${hex}") # "#!" starts a comment only in a file
  embed(${name} "${hex}")
endforeach()

# `help` quotes the pages that describe calls.
file(GLOB pages ${ROOT}/docs/*.md)
list(FILTER pages EXCLUDE REGEX
     "/(architecture|coming-from|embedding|examples|extending|install|performance|reference|tutorial)\\.md$")
foreach(path IN LISTS pages)
  file(READ ${path} page)
  get_filename_component(name ${path} NAME)
  string(APPEND manual "[\"${name}\"] = [=====[${page}]=====],")
endforeach()
string(HEX "return {${manual}}" hex)
embed(manual_pages "${hex}")

file(WRITE ${OUTPUT} "#include \"bindings/module.h\"\n${arrays}"
     "const embedded_module embedded_modules[] = {\n${rows}  {0}};\n")
