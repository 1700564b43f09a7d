"""Pharmacokinetics and neuroscience."""

import math
from collections import defaultdict

import numpy as np
from scipy import stats

from acceptance.cases import case


def draw_study(r):
    records = []
    for subject in range(1, 5):
        wt = float(r.uniform(50, 95))
        for t in (0.0, 12.0):
            records.append({"ID": subject, "TIME": t, "EVID": 1, "AMT": 300.0, "WT": wt})
        for t in (1.0, 3.0, 8.0, 14.0, 24.0):
            dv = float(r.lognormal(1.7, 0.3))
            records.append({"ID": subject, "TIME": t, "EVID": 0, "DV": dv, "WT": wt})
    theta = {
        "CL": r.uniform(2.5, 3.5),
        "V": r.uniform(28, 36),
        "KA": r.uniform(1, 1.6),
        "ALAG": r.uniform(0.1, 0.4),
    }
    return theta, r.uniform(0.1, 0.3, 3), [r.uniform(0.1, 0.2), r.uniform(0.3, 0.6)], records


def individual_prediction(theta, eta, rows):
    size = rows[0]["WT"] / 70
    cl = theta["CL"] * size**0.75 * math.exp(eta[0])
    v = theta["V"] * size * math.exp(eta[1])
    ka, ke = theta["KA"], cl / v
    doses, out = [], []
    for row in sorted(rows, key=lambda rec: rec["TIME"]):
        if row["EVID"] == 1:
            doses.append((row["TIME"] + theta["ALAG"], row["AMT"]))
            continue
        conc = 0
        for when, amount in doses:
            t = row["TIME"] - when
            if t > 0:
                conc += amount * ka / (v * (ka - ke)) * (math.exp(-ke * t) - math.exp(-ka * t))
        out.append(conc)
    return np.array(out)


@case(draw_study, wrt=(0, 1, 2))
def population_pk_objective(theta, omega_chol, sigma, records):
    subjects = defaultdict(list)
    for rec in records:
        subjects[rec["ID"]].append(rec)
    L = np.zeros((2, 2))
    L[np.tril_indices(2)] = omega_chol
    prop, add = sigma
    ofv = {}
    for sid, rows in subjects.items():
        y = [rec["DV"] for rec in rows if "DV" in rec]
        pred = individual_prediction(theta, (0, 0), rows)
        G = np.transpose(
            [
                (individual_prediction(theta, h, rows) - individual_prediction(theta, -h, rows))
                / 0.02
                for h in 0.01 * np.eye(2)
            ]
        )
        cov = G @ L @ L.T @ G.T + np.diag((prop * pred) ** 2 + add**2)
        ofv[sid] = -2 * stats.multivariate_normal.logpdf(y, mean=pred, cov=cov)
    return sum(ofv.values())
