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
