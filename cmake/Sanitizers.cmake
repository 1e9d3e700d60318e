set(LAKEFEED_SANITIZE "" CACHE STRING "address (with undefined behaviour and the fuzzers) or thread")

if(LAKEFEED_SANITIZE STREQUAL "address")
  # Arrow is not instrumented, so what it does to containers and the types that it makes are unknown.
  set(checks -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_compile_options(${checks} -fsanitize=fuzzer-no-link -D_GLIBCXX_ASSERTIONS)
elseif(LAKEFEED_SANITIZE STREQUAL "thread")
  set(checks -fsanitize=thread)
  add_compile_options(${checks})
elseif(LAKEFEED_SANITIZE)
  message(FATAL_ERROR "LAKEFEED_SANITIZE is address or thread, not ${LAKEFEED_SANITIZE}")
endif()

if(LAKEFEED_SANITIZE)
  add_compile_options(-gline-tables-only -fno-omit-frame-pointer -DNDEBUG)
  add_link_options(${checks} -fuse-ld=lld)
endif()
