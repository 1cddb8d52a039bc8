# The peers of forests.py. Prints the least CPU seconds of one fit and prediction.
# Usage: Rscript forests.R ranger|kknn TABLE.csv TREES REPEATS
# The table's first half trains and its second half is predicted. Its outcome is called y.
arguments <- commandArgs(trailingOnly = TRUE)
if (!requireNamespace(arguments[1], quietly = TRUE)) quit(status = 3)
table <- read.csv(arguments[2])
half <- seq_len(nrow(table) / 2)
train <- table[half, ]
test <- table[-half, ]
inputs <- setdiff(names(table), "y")
x_train <- as.matrix(train[inputs])
x_test <- as.matrix(test[inputs])

jobs <- list(
  ranger = function() {
    model <- ranger::ranger(
      x = x_train, y = train$y, num.trees = as.integer(arguments[3]),
      num.threads = 1, oob.error = FALSE, verbose = FALSE
    )
    predict(model, x_test, num.threads = 1)
  },
  kknn = function() kknn::kknn(y ~ ., train, test, k = 15, kernel = "optimal")
)
seconds <- replicate(as.integer(arguments[4]), sum(system.time(jobs[[arguments[1]]]())[1:2]))
cat(min(seconds))
