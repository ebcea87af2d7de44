# Checks the tree at ROOT against the table of layers. The build runs this as a script.
cmake_minimum_required(VERSION 3.25)

# From the bottom up. A folder may include its own headers, and those of the rows before its own.
set(rows
    "base"
    "model"
    "config text"
    "pgoutput envelope transform convert"
    "pipeline"
    "position"
    "catalog"
    "ports"
    "engine"
    "feed"
    "net"
    "secrets"
    "postgres kafka http registry otlp"
    "ops monitor"
    "worker scratch"
    "cli")

set(below "")
foreach(row ${rows})
  separate_arguments(row)
  foreach(layer ${row})
    set(allowed_${layer} ${layer} ${below})
  endforeach()
  list(APPEND below ${row})
endforeach()

file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/src/*.cc ${ROOT}/src/*.h ${ROOT}/include/*)
foreach(file ${files})
  string(REGEX REPLACE "^(src|include/walpost)/([^/]*).*" "\\2" layer ${file})
  if(NOT DEFINED allowed_${layer})
    message(SEND_ERROR "${file}: give its folder a row in src/layers.cmake")
    continue()
  endif()
  file(READ ${ROOT}/${file} text)

  string(REGEX MATCHALL "#include [\"<](walpost|\\.\\.)/[^/]*" includes "${text}")
  list(TRANSFORM includes REPLACE ".*/" "")
  list(REMOVE_ITEM includes ${allowed_${layer}})
  foreach(other ${includes})
    message(SEND_ERROR "${file}: ${layer} may not include ${other}, which is not below it")
  endforeach()

  # An error may quote SQL as its cure, so this looks for the calls that would run it.
  if(NOT file MATCHES "/postgres/" AND text MATCHES "R\"sql\\(|libpq-fe|[.>](Query|Execute)\\(")
    message(SEND_ERROR "${file}: SQL belongs in src/postgres")
  endif()
endforeach()
