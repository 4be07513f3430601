# cmake -DFILES=A;B -DOUTPUT=FILE -P embed.cmake writes each file's name and text as one element of a C++ array.
set(elements "")
foreach(file IN LISTS FILES)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  string(APPEND elements "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${elements}")
