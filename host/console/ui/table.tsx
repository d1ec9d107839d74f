// A list that can be searched. Only one page of it is ever in the document.
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";

import { count } from "../lib/format.ts";
import { Empty } from "./basics.tsx";

const PAGE_ROWS = 50;

export type Column<T> = [title: string, cell: (row: T) => ComponentChildren, style?: string];

interface Props<T> {
  label: string;
  rows: T[];
  columns: Column<T>[];
  keyOf: (row: T) => string | number;
  /** The text in which each word of a search must be. */
  search?: (row: T) => string;
  filters?: ComponentChildren;
  actions?: (row: T) => ComponentChildren;
  empty: ComponentChildren;
}

export function Table<T>({ label, rows, columns, keyOf, search, ...props }: Props<T>) {
  const [wanted, setWanted] = useState("");
  const [page, setPage] = useState(0);
  const texts = useMemo(() => rows.map((row) => search?.(row).toLowerCase() ?? ""), [rows]);
  const words = wanted.toLowerCase().split(/\s+/);
  const found = rows.filter((_, at) => words.every((word) => texts[at]?.includes(word)));
  const lastPage = Math.max(0, Math.ceil(found.length / PAGE_ROWS) - 1);
  const shownPage = Math.min(page, lastPage);
  const first = shownPage * PAGE_ROWS;
  const shown = found.slice(first, first + PAGE_ROWS);

  return (
    <>
      {(search || props.filters) && (
        <div class="toolbar">
          {search && (
            <input
              type="search"
              aria-label={`Search ${label.toLowerCase()}`}
              placeholder="Search"
              value={wanted}
              onInput={(event) => {
                setWanted(event.currentTarget.value);
                setPage(0);
              }}
            />
          )}
          {props.filters}
        </div>
      )}
      {shown.length === 0 ? (
        <Empty>{rows.length ? "Nothing matches that search." : props.empty}</Empty>
      ) : (
        <div class="scroll">
          <table aria-label={label}>
            <thead>
              <tr>
                {columns.map(([title, , style]) => (
                  <th key={title} class={style}>
                    {title}
                  </th>
                ))}
                {props.actions && <th aria-label="Actions" />}
              </tr>
            </thead>
            <tbody>
              {shown.map((row) => (
                <tr key={keyOf(row)}>
                  {columns.map(([title, cell, style]) => (
                    <td key={title} class={style}>
                      {cell(row)}
                    </td>
                  ))}
                  {props.actions && (
                    <td>
                      <div class="actions">{props.actions(row)}</div>
                    </td>
                  )}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
      {lastPage > 0 && (
        <nav class="pager" aria-label={`Pages of ${label.toLowerCase()}`}>
          <span>
            {count(first + 1)} to {count(first + shown.length)} of {count(found.length)}
          </span>
          <button disabled={shownPage === 0} onClick={() => setPage(shownPage - 1)}>
            Previous
          </button>
          <button disabled={shownPage === lastPage} onClick={() => setPage(shownPage + 1)}>
            Next
          </button>
        </nav>
      )}
    </>
  );
}
