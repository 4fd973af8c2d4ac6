# Builds the libraries that Debian has no Windows builds of. scripts/setup.sh unpacks their sources.
set(KYMOPROF_WINDOWS_SOURCES ${PROJECT_SOURCE_DIR}/build/tools/windows CACHE PATH
  "Holds libzstd, libdeflate, sqlite3, civetweb, libiberty and libsodium")
set(from ${KYMOPROF_WINDOWS_SOURCES})

# add_foreign(NAME FOLDER HEADERS PATTERN...)
function(add_foreign name folder headers)
  list(TRANSFORM ARGN PREPEND ${from}/${folder}/)
  file(GLOB sources ${ARGN})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} SYSTEM PUBLIC ${headers})
  target_compile_options(${name} PRIVATE -w -g0 $ENV{KYMOPROF_FOREIGN_FLAGS})
  set_target_properties(${name} PROPERTIES C_EXTENSIONS ON EXPORT_COMPILE_COMMANDS OFF)
endfunction()

add_foreign(zstd libzstd/lib ${from}/libzstd/lib common/*.c compress/*.c decompress/*.c)
target_compile_definitions(zstd PRIVATE ZSTD_DISABLE_ASM ZSTD_NO_TRACE)

add_foreign(deflate libdeflate/lib ${from}/libdeflate crc32.c x86/cpu_features.c)

# Enable the same SQL features as Debian's build, and paths of over 260 characters.
add_foreign(sqlite sqlite3 ${from}/sqlite3 sqlite3.c)
target_compile_definitions(sqlite PRIVATE SQLITE_ENABLE_MATH_FUNCTIONS SQLITE_OMIT_LOAD_EXTENSION
  SQLITE_LIKE_DOESNT_MATCH_BLOBS SQLITE_WIN32_MAX_PATH_CHARS=8192)

add_foreign(civetweb civetweb/src ${from}/civetweb/include civetweb.c)
target_compile_definitions(civetweb PRIVATE NO_SSL NO_CGI NO_FILES)
target_link_libraries(civetweb PUBLIC ws2_32)

# Debian installs these headers in a folder named libiberty, so do the same here.
set(iberty_headers ${PROJECT_BINARY_DIR}/iberty-headers)
file(MAKE_DIRECTORY ${iberty_headers})
file(CREATE_LINK ${from}/libiberty/include ${iberty_headers}/libiberty SYMBOLIC)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/iberty-config/config.h CONTENT "")
add_foreign(iberty libiberty/libiberty "${iberty_headers};${from}/libiberty/include"
  cp-demangle.c rust-demangle.c safe-ctype.c regex.c
  stpcpy.c strndup.c strverscmp.c xexit.c xmalloc.c xstrdup.c)
target_include_directories(iberty PRIVATE ${PROJECT_BINARY_DIR}/iberty-config)
target_compile_definitions(iberty PRIVATE STDC_HEADERS HAVE_STDLIB_H HAVE_STRING_H HAVE_LIMITS_H
  HAVE_STDINT_H HAVE_UINTPTR_T)

# Only libsodium's portable code is built, because the Windows build only computes hashes. We don't
# run the configure script that makes the version header, so use the ready-made header for Visual
# Studio.
set(sodium_headers ${from}/libsodium/src/libsodium/include)
set(sodium_version ${PROJECT_BINARY_DIR}/sodium-version)
file(COPY ${from}/libsodium/builds/msvc/version.h DESTINATION ${sodium_version}/sodium)
add_foreign(sodium libsodium/src/libsodium
  "${sodium_headers};${sodium_headers}/sodium;${sodium_version};${sodium_version}/sodium"
  sodium/*.c randombytes/*.c randombytes/sysrandom/*.c crypto_verify/sodium/*.c
  crypto_auth/*.c crypto_auth/hmacsha512*/*.c crypto_hash/sha512/cp/*.c
  crypto_generichash/*.c crypto_generichash/blake2b/ref/*.c
  # sodium_init also sets up these.
  crypto_pwhash/argon2/*.c crypto_onetimeauth/poly1305/*.c crypto_onetimeauth/poly1305/donna/*.c
  crypto_scalarmult/curve25519/*.c crypto_scalarmult/curve25519/ref10/*.c crypto_core/ed25519/ref10/*.c
  crypto_core/salsa/ref/*.c crypto_stream/chacha20/*.c crypto_stream/chacha20/ref/*.c
  crypto_stream/salsa20/*.c crypto_stream/salsa20/ref/*.c)
target_compile_definitions(sodium PUBLIC SODIUM_STATIC PRIVATE CONFIGURED NATIVE_LITTLE_ENDIAN)
