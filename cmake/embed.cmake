# cmake -DFOLDER=... -P embed.cmake: turns the bundled script and style into C strings.
set(source "")
foreach(part script.js style.css)
  file(READ "${FOLDER}/${part}" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  get_filename_component(name ${part} NAME_WE)
  string(APPEND source "const unsigned char viewer_${name}[] = {${bytes}0};\n")
endforeach()
file(WRITE "${FOLDER}/bundle.c" "${source}")
