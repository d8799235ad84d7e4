# Starts R as if in the study's folder, with that folder's libraries and .Rprofile, and so its renv.
local({
  if (!l10n_info()[["UTF-8"]]) { # or a script with a byte order mark or a Greek name does not parse
    for (name in c("C.UTF-8", "en_US.UTF-8")) {
      if (nzchar(suppressWarnings(Sys.setlocale("LC_CTYPE", name)))) break
    }
  }
  own <- Sys.getenv("BAYESWEEP_PROFILE")
  if (nzchar(own)) Sys.setenv(R_PROFILE_USER = own) else Sys.unsetenv("R_PROFILE_USER")
  here <- setwd(Sys.getenv("BAYESWEEP_STUDY"))
  named <- Sys.getenv(c("R_LIBS", "R_LIBS_USER")) # .Renviron may have set these to relative paths
  .libPaths(c(unlist(strsplit(named, .Platform$path.sep)), .libPaths()))
  profiles <- if (nzchar(own)) own else c(".Rprofile", "~/.Rprofile")
  profiles <- profiles[file.exists(profiles)]
  if (length(profiles)) sys.source(profiles[1], globalenv(), toplevel.env = globalenv())
  setwd(here)
})
