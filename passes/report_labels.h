/* The text in a picture's boxes, in the markup of Graphviz's HTML-like labels. */
#ifndef NT_PASSES_REPORT_LABELS_H
#define NT_PASSES_REPORT_LABELS_H

#include "passes/report_folds.h"
#include "passes/report_text.h"

/* "1.5 kB" */
void nt_label_amount(nt_writing *w, double amount, const char *unit);

/* Each of these writes a whole label, with its angle brackets. */
void nt_label_title(nt_writing *w, const nt_report *report, size_t n_hidden_links);
void nt_label_names(nt_writing *w, const nt_list *names);
void nt_label_op(nt_writing *w, const nt_placement *op);
void nt_label_heading(nt_writing *w, const nt_report *report, const nt_sketch_run *run);
void nt_label_run(nt_writing *w, const nt_report *report, const nt_sketch_run *run);
void nt_label_fold(nt_writing *w, const nt_report *report, const nt_fold *fold);

/* For the runs from `first` to the last. */
void nt_label_rest(nt_writing *w, const nt_report *report, size_t first);

#endif
