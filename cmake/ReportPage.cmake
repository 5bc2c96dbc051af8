# harker_report_page() writes the header report_page.h, with the report's style and script.
function(harker_report_page)
  set(folder ${PROJECT_SOURCE_DIR}/src/harker/report/page)
  file(READ ${folder}/page.css style)
  set(script "")
  foreach(name plot.js pictures.js page.js)
    file(READ ${folder}/${name} text)
    string(APPEND script "${text}")
  endforeach()
  file(GLOB files ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(header ${PROJECT_BINARY_DIR}/page/report_page.h)
  file(WRITE ${header}.new "inline constexpr const char* kPageStyle = R\"page(${style})page\";\n"
    "inline constexpr const char* kPageScript = R\"page(${script})page\";\n")
  file(COPY_FILE ${header}.new ${header} ONLY_IF_DIFFERENT)
  set_source_files_properties(harker/report/report_html.cpp PROPERTIES
    INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/page)
endfunction()
