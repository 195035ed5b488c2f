"""What all jobs share: finding inputs, records, the transaction, the batch and Dask."""
