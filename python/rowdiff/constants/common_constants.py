"""What the reports call their folders, columns and statuses, under spark-data-test's names."""

# Folders.
OVERALL_TEST_REPORT_DIR = OVERALL_TEST_REPORT_KEY = "overall_test_report"
COL_LVL_TEST_REPORT_DIR = COL_LVL_TEST_REPORT_KEY = "col_lvl_test_report"
ROW_LVL_TEST_REPORT_DIR = ROW_LVL_TEST_REPORT_KEY = "row_lvl_test_report"
UNMATCHED_ROWS_DIR = "unmatched_rows/{col_name}"
OUTPUT_PATH_PREFIX = "{base_path}/{job_name}/{report_name}"

# Columns, and the keys of the columns that are maps.
DATASET_NAME_COL = "dataset_name"
TEST_STATUS_COL = "test_status"
COUNT_COL, MATCHED_COUNT_COL, DUPLICATE_COUNT_COL = "count", "matched_count", "duplicate_count"
MISSING_ROWS_COL, MISSING_ROW_STATUS_COL = "missing_rows", "missing_row_status"
ALL_ROWS_MATCHED_COL = "all_rows_matched"
COL_NAME, UNMATCHED_ROWS_COUNT_COL = "column_name", "unmatched_rows_count"
SRC_COL_SUFFIX, TGT_COL_SUFFIX = "{0}_src", "{0}_target"
SOURCE_COL, TARGET_COL = "source", "target"

# Statuses. spark-data-test's reports misspell the last one, and ours do not.
PASSED_STATUS, FAILED_STATUS = "PASSED", "FAILED"
PRESENT_IN_BOTH_STATUS = "PRESENT_IN_BOTH"
MISSING_AT_SOURCE_STATUS, MISSING_AT_TARGET_STATUS = "MISSING_AT_SOURCE", "MISSING_AT_TARGET"

# A job's fields and formats.
SRC_CONFIG_KEY, TGT_CONFIG_KEY, OUTPUT_CONFIG_KEY = "source_config", "target_config", "output_config"
PARQUET_FMT, TABLE_FMT = "parquet", "table"

# No report or job has these, but code that was written for spark-data-test may import them.
UNMATCHED_RECORDS_KEY, JOB_PARAMS_KEY, MISSING_ROWS_DIR = "unmatched_records", "job_params", "missing_rows/{0}"
CHK_SUM_COL, ALL_ROWS_MATCHED_AFTR_TOL_COL = "_chk_sum", "all_rows_matched_after_tolerance"
MATCHED_SUFFIX, MATCHED_COL_SUFFIX = "_matched", "{0}_matched"
INNER_JOIN, LEFT_JOIN, OUTER_JOIN, FULL_OUTER_JOIN = "inner", "left", "outer", "full_outer"
OVERWRITE_MODE, DESCRIPTION_STR, EMPTY_STR = "overwrite", "Description", ""
