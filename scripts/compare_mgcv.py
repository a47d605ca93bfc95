"""`additivity` beside mgcv's test of Temp by Wind in R's airquality data. Needs R with mgcv.

Responses are simulated on the data's own terms, around mgcv's fits with and without the
interaction, with noise that grows with the mean as the data's does.
"""

import io
import subprocess

import click
import numpy as np
import pandas as pd

from gwsieve import additivity_test

SIMULATE = """
suppressMessages(library(mgcv)); set.seed(1)
days <- airquality[!is.na(airquality$Ozone), ]
fit <- function(y) gam(y ~ s(Temp) + s(Wind) + ti(Temp, Wind), data = days, method = "REML")
full <- fit(days$Ozone)
additive <- fitted(gam(Ozone ~ s(Temp) + s(Wind), data = days, method = "REML"))
spread <- sqrt(fitted(glm(resid(full)^2 ~ log(pmax(fitted(full), 10)), family = Gamma(log))))
study <- function(id, truth, y) data.frame(
    id, truth, y, days[c("Temp", "Wind")], mgcv = summary(fit(y))$s.table[3, "p-value"])
means <- list(additive = additive, interaction = fitted(full))
studies <- lapply(seq_len(2 * %d), function(id) {
    truth <- names(means)[1 + id %%%% 2]
    study(id, truth, rnorm(nrow(days), means[[truth]], spread))
})
write.csv(do.call(rbind, c(list(study(0, "observed", days$Ozone)), studies)), row.names = FALSE)
"""


@click.command(help=__doc__)
@click.option("--replicates", default=400, show_default=True)
def main(replicates: int) -> None:
    text = subprocess.check_output(["Rscript", "-"], input=SIMULATE % replicates, text=True)
    found: dict[str, list[tuple[float, float]]] = {}
    for _, study in pd.read_csv(io.StringIO(text)).groupby("id"):
        ours = additivity_test(study[["y", "Temp", "Wind"]], response="y", terms="Temp,Wind")
        found.setdefault(study.truth.iloc[0], []).append((ours.pvalue, study.mgcv.iloc[0]))
    observed, null, alternative = (
        np.array(found[k]) for k in ("observed", "additive", "interaction")
    )
    rows = {
        "p for the data": observed[0],
        "null studies with p <= 0.05": np.mean(null <= 0.05, axis=0),
        "null studies with p as small as the data's": np.mean(null <= observed, axis=0),
        "power at a true level of 0.05": np.mean(
            alternative <= np.quantile(null, 0.05, axis=0), axis=0
        ),
    }
    print(pd.DataFrame(rows, index=["gwsieve", "mgcv"]).T.round(3))


if __name__ == "__main__":
    main()
