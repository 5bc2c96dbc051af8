# harker_report_page(TARGET) writes the headers report_page.h, with the report's style and script,
# and view_page.h, with the whole page of `harker view`.
function(harker_page_text variable)
  set(joined "")
  foreach(name IN LISTS ARGN)
    set(file ${PROJECT_SOURCE_DIR}/src/harker/${name})
    file(READ ${file} text)
    string(APPEND joined "${text}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

function(harker_report_page target)
  set(folder ${PROJECT_BINARY_DIR}/page)
  harker_page_text(style report/page/page.css)
  harker_page_text(script report/page/plot.js report/page/pictures.js report/page/molecule.js
    report/page/page.js)
  file(WRITE ${folder}/draft.txt "inline constexpr const char* kPageStyle = R\"page(${style})page\";\n"
    "inline constexpr const char* kPageScript = R\"page(${script})page\";\n")
  file(COPY_FILE ${folder}/draft.txt ${folder}/report_page.h ONLY_IF_DIFFERENT)

  harker_page_text(page view/page/view.html)
  harker_page_text(style report/page/page.css view/page/view.css)
  harker_page_text(script
    report/page/plot.js view/page/frame.js view/page/lattice.js view/page/view.js)
  string(REPLACE "/* style */" "${style}" page "${page}")
  string(REPLACE "/* script */" "${script}" page "${page}")
  file(WRITE ${folder}/draft.txt "inline constexpr const char* kViewPage = R\"page(${page})page\";\n")
  file(COPY_FILE ${folder}/draft.txt ${folder}/view_page.h ONLY_IF_DIFFERENT)
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
