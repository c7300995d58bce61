add_library(QopsPacking STATIC
  SafeGroups.cpp
  )
