"""The scikit-learn and NLTK peer of reuters-best-c, with a memoized stemmer, shared features and two threads."""

import html
import json
import re
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from nltk.stem.porter import PorterStemmer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

TOPICS = ["earn", "acq", "crude", "grain", "trade"]
C_VALUES = [10.0**power for power in range(-2, 7)]
WORD = re.compile(r"(?<![^\W_])[^\W\d_]+(?![^\W_])")
stem = cache(PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS).stem)


def stem_words(text):
    return [stem(word) for word in WORD.findall(text.lower()) if word not in ENGLISH_STOP_WORDS]


def read_reuters(directory):
    parts = {"TRAIN": [], "TEST": []}
    for path in sorted(Path(directory).glob("reut2-*.sgm")):
        for story in path.read_text("latin-1").split("</REUTERS>"):
            if split := re.search(r'TOPICS="YES" LEWISSPLIT="(TRAIN|TEST)"', story):
                topics = re.findall("<D>(.*?)</D>", story.partition("</TOPICS>")[0])
                text = re.sub("<[^>]*>", " ", story[story.index("<TEXT") : story.index("</TEXT>")])
                parts[split[1]].append((html.unescape(text), topics))
    return [list(zip(*stories, strict=True)) for stories in parts.values()]


def compute_tfidf(counts, idf):
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return normalize(counts).sorted_indices()  # or the threads would each sort it in place


def main():
    warnings.simplefilter("ignore")
    (train_texts, train_topics), (test_texts, test_topics) = read_reuters(sys.argv[1])
    vectorizer = CountVectorizer(analyzer=stem_words, min_df=3, dtype=float)
    counts = vectorizer.fit_transform(train_texts)
    idf = np.log(counts.shape[0] / np.bincount(counts.indices))
    train = compute_tfidf(counts, idf)
    test = compute_tfidf(vectorizer.transform(test_texts), idf)

    def fit_and_score(topic, is_hinge, C):
        estimator = LinearSVC(loss="hinge") if is_hinge else LogisticRegression(solver="liblinear")
        y = np.array([topic in topics for topics in train_topics])
        model = estimator.set_params(C=C, fit_intercept=False).fit(train, y)
        margins = model.decision_function(train) * (2 * y - 1)
        w = model.coef_[0]
        losses = np.maximum(1 - margins, 0) if is_hinge else np.logaddexp(0, -margins)
        return w @ w / 2 + C * losses.sum(), roc_auc_score(
            [topic in topics for topics in test_topics], model.decision_function(test)
        )

    grid = [(topic, is_hinge, C) for topic in TOPICS for is_hinge in (False, True) for C in C_VALUES]
    print(json.dumps(Parallel(2, prefer="threads")(delayed(fit_and_score)(*point) for point in grid)))


if __name__ == "__main__":
    main()
