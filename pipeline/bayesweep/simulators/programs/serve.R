# Answers the requests of r_session.py, until their pipe closes.
# Nothing here is global, where the user's code might replace or remove it.
local(envir = new.env(parent = baseenv()), {
  pipes <- strsplit(Sys.getenv("BAYESWEEP_PIPES"), " ")[[1]]
  profile <- as.list(globalenv(), all.names = TRUE) # what .Rprofile has defined
  profile$.Random.seed <- NULL
  most_warnings <- 5 # that one process prints
  printed <- 0
  row <- new.env() # what is known of the request at hand

  has_drawn <- function() !identical(row$state, globalenv()$.Random.seed)

  # Stands before R's own on the search path, to notice a function that ignores the row's seed.
  attach(name = "bayesweep", warn.conflicts = FALSE, list(set.seed = function(...) {
    list(...) # a seed that is itself drawn is sound
    if (is.null(row$drew_first)) row$drew_first <- has_drawn()
    base::set.seed(...)
  }))

  load_script <- function(script) {
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv()) # the random state too
    list2env(profile, globalenv())
    eval(parse(script, keep.source = TRUE, encoding = "UTF-8"), globalenv())
    NULL
  }

  # For each function, whether each of its arguments has a default.
  describe <- function() {
    defined <- Filter(is.function, as.list(globalenv(), all.names = TRUE))
    lapply(defined, function(f) lapply(formals(f), function(x) !identical(x, quote(expr = ))))
  }

  versions <- function() {
    found <- lapply(loadedNamespaces(), function(name) unname(getNamespaceVersion(name)))
    names(found) <- paste("R package", loadedNamespaces())
    own <- as.character(getRversion())
    c(list(R = own), Filter(function(version) version != own, found)) # base packages have R's
  }

  simulate <- function(name, seed, values) {
    set.seed(seed)
    row$state <- globalenv()$.Random.seed
    as_data(do.call(name, values, envir = globalenv()))
  }

  # Other attributes may hold anything, such as the pointer in a data.table.
  kept <- c("names", "dim", "dimnames", "row.names", "levels", "class")
  as_data <- function(x) {
    if (is.null(x)) return(NULL)
    if (!is.list(x) && !is.atomic(x)) return(quote(no_data)) # which is refused
    marks <- attributes(x)
    is_table <- length(dim(x)) == 1 && !is.factor(x) # whose names are not among its attributes
    if (is_table) marks <- list(names = names(x), class = "AsIs")
    if (!is.character(marks$row.names)) marks$row.names <- NULL # they only number the rows
    attributes(x) <- NULL
    if (is.list(x)) x <- lapply(x, as_data)
    if (!is.null(marks)) attributes(x) <- marks[names(marks) %in% kept]
    x
  }

  place_of <- function(call) {
    if (is.null(where <- attr(call, "srcref"))) return("")
    paste0(basename(attr(where, "srcfile")$filename), ":", where[1])
  }

  note_stack <- function(error) {
    calls <- sys.calls()
    is_ours <- vapply(calls, function(x) is.name(x[[1]]) && as.character(x[[1]]) == "do.call", NA)
    calls <- calls[-seq_len(which(is_ours)[1])]
    row$places <- vapply(calls, place_of, "")
    row$calls <- vapply(calls, function(call) {
      if (nzchar(place_of(call))) as.character(attr(call, "srcref"))[1] else ""
    }, "")
  }

  note_warning <- function(warning) {
    row$warning <- conditionMessage(warning)
    if ((printed <<- printed + 1) <= most_warnings) message("Warning in R: ", row$warning)
  }

  answer <- function(request) {
    rm(list = ls(row), envir = row)
    tryCatch(
      {
        value <- withCallingHandlers(
          do.call(request$action, request$arguments),
          error = note_stack, warning = note_warning
        )
        is_seeded <- !is.null(row$drew_first)
        list(c(TRUE, if (is_seeded) row$drew_first else has_drawn(), is_seeded), value)
      },
      error = function(error) {
        call <- conditionCall(error)
        known <- nzchar(row$places)
        list(c(FALSE, FALSE, FALSE), list(
          message = paste(conditionMessage(error), collapse = "\n"),
          call = if (is.null(call)) "" else deparse(call, nlines = 1),
          places = I(as.character(row$places[known])), lines = I(as.character(row$calls[known])),
          warning = if (is.null(row$warning)) "" else row$warning
        ))
      }
    )
  }

  # The pipes are opened each time, since users' code may call closeAllConnections().
  repeat {
    input <- file(pipes[1], "rb", raw = TRUE)
    size <- readBin(input, "integer", endian = "big")
    if (!length(size)) break
    request <- unserialize(readBin(input, "raw", size))
    close(input)
    reply <- answer(request)
    value <- serialize(reply[[2]], NULL, version = 2)
    flush(stdout())
    output <- file(pipes[2], "wb", raw = TRUE)
    writeBin(c(length(value), reply[[1]]), output, endian = "big")
    writeBin(value, output)
    close(output)
  }
})
